from meadow_tui.cli import start

start()
