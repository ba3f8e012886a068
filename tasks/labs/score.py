"""The merit factor of a ±1 sequence."""


def score(answer: dict[str, list[int]], n: int) -> tuple[float, str, object]:
    sequence = [int(value) for value in answer["sequence"]]
    correlations = [
        sum(sequence[i] * sequence[i + shift] for i in range(n - shift)) for shift in range(1, n)
    ]
    energy = sum(correlation**2 for correlation in correlations)
    signs = "".join("+" if value > 0 else "-" for value in sequence)
    picture = {
        "guides": [(0, 0, n, 0)],
        "lines": [(shift, 0, shift, value) for shift, value in enumerate(correlations, start=1)],
        "stretch": True,
        "text": f"{signs}\nThe bars are the autocorrelations, by shift. Shorter is better.",
    }
    return n**2 / (2 * energy), f"The energy is {energy}.", picture
