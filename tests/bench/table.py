"""Markdown tables, printed a row at a time."""


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(*names: str) -> None:
    print_row(*names)
    print("|---" * len(names) + "|")


def megabytes(size_bytes: float) -> str:
    return f"{size_bytes / 2**20:.1f} MB"
