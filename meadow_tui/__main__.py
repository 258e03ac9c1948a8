from meadow_tui.cli import main

main()
