"""Print what llama.cpp sees, as JSON. A process of its own, as asking takes GPU memory."""

import json
import sys

import llama_cpp

from teamrace.engine.machine import devices


def main() -> None:
    gpus = []
    for device in devices.gpus():
        free, total = device.memory()
        gpus.append(
            {
                "name": device.description,
                "free": free,
                "total": total,
                "unified": device.shares_host_memory,
                "backend": device.backend,
            }
        )
    wrong = _wrong_products() if "--compute" in sys.argv else []
    features = llama_cpp.llama_print_system_info().decode()
    print(json.dumps({"gpus": gpus, "features": features, "wrong": wrong}))


def _wrong_products() -> list[str]:
    from teamrace.engine.machine.kernel_check import wrong_types  # Only a set-up waits for it.

    return [
        f"{' and '.join(types)} weights on {device.description}"
        for device in (*devices.gpus(), devices.cpu())
        if (types := wrong_types(device))
    ]


if __name__ == "__main__":
    main()
