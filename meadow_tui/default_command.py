"""A group of commands of which one needs no name: `meadow shop.db` is `meadow ask shop.db`."""

from typing import Any

import click


class GroupWithDefault(click.Group):
    def __init__(self, *arguments: Any, default: str, **details: Any) -> None:
        super().__init__(*arguments, **details)
        self._default = default

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or args[0] not in self.commands:
            args = [self._default, *args]
        return super().parse_args(ctx, args)


class DefaultCommand(click.Command):
    def format_usage(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options, *arguments = self.collect_usage_pieces(ctx)
        formatter.write_usage((ctx.parent or ctx).command_path, " ".join([*arguments, options]))
