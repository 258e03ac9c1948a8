"""Running question sets through the engine, and judging the answers. Use `meadow bench`."""
