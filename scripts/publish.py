"""Make the run in progress the reference. The rule `publish` runs this."""

from biasbound.pipeline.failures import plain_failures
from biasbound.pipeline.orders import read_orders
from biasbound.pipeline.publish import publish

if __name__ == "__main__":
    with plain_failures():
        publish(read_orders().plan)
    print("Wrote results/reference/. `python -m scripts.refresh_docs` updates the docs from it.")
