"""The engine's own process. It reads a `Launch` on stdin, and leaves its parent at once."""

import os
import sys


def main() -> None:
    order = sys.stdin.read()
    if os.fork():
        return
    # Imported late, so that the parent does not wait for it.
    import asyncio

    from teamrace.engine.collector import collect_rarely
    from teamrace.engine.run.engine_start import Launch, run_here
    from teamrace.verifiers.common.errors import UserError

    collect_rarely()
    try:
        asyncio.run(run_here(Launch.model_validate_json(order)))
    except UserError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
