"""Look after artifacts: python -m scripts.upkeep adopt|superseded|snapshot."""

import sys
from collections.abc import Iterator

from biasbound.pipeline.failures import plain_failures
from biasbound.pipeline.orders import read_orders
from biasbound.pipeline.plan import plan_in_progress
from biasbound.pipeline.upkeep.adopt import adopt
from biasbound.pipeline.upkeep.superseded import superseded


def run(target: str) -> Iterator[str]:
    plan, requests = plan_in_progress(), read_orders()["requests"]
    if target == "adopt":
        return adopt(plan, requests["rules"])
    if target == "superseded":
        return superseded(plan, requests["remove"])
    from biasbound.pipeline.upkeep.snapshot import snapshot  # DVC is slow to load

    return snapshot(plan, requests["with_private"], requests["drop_missing"])


if __name__ == "__main__":
    with plain_failures():
        for line in run(sys.argv[1]):
            print(line, flush=True)
