report: "../report/workflow.rst"


def report_pages(wildcards):
    """Pages for `snakemake --report`. They are no jobs' outputs, so they never cause a rerun."""
    if workflow.executor_plugin is not None:  # a run, or a dry run
        return []
    from biasbound.pipeline.report_pages import write_pages

    return [flagged(page) for page in write_pages(door.plan)]


def flagged(page):
    return report(str(page.path), category=page.category, labels={"page": page.title})
