import statistics
import time


def median_seconds(call, budget=1.0):
    """The median of warm calls that fill the budget, and the last result. A first call over 5 s stands alone."""
    times = []
    while sum(times[1:]) < budget and not (len(times) == 1 and times[0] > 5):
        began = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:] or times), result


def shown(seconds):
    ms = seconds * 1e3
    return f"{ms:,.0f}" if ms >= 100 else f"{ms:.3g}"


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def header(*cells):
    row(*cells)
    row(*["---"] * len(cells))
