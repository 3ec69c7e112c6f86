"""Make the run in progress the reference. The rule `publish` runs this."""

from biasbound.pipeline.failures import plain_failures
from biasbound.pipeline.plan import plan_in_progress
from biasbound.pipeline.publish import publish

if __name__ == "__main__":
    with plain_failures():
        publish(plan_in_progress())
    print("Wrote results/reference/. `python -m scripts.refresh_docs` updates the docs from it.")
