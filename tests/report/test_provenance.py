def test_each_record_has_one_row_that_names_its_code(reference):
    def artifact(key, commit, **more):
        made = {"commit": commit, "date": "2020-01-02T03:04:05+00:00", "seconds": 1.0}
        made |= {"device": "CPU", "versions": {}}
        return {"rule": "networks", "name": "mnist", "key": key, "provenance": made, **more}

    history = [{"commit": "later"}]
    artifacts = [
        artifact("a", "one"),
        artifact("b", None),
        artifact("a", "two", adopted=history),
        artifact("c", "one", adopted=history),
    ]
    table = (
        reference["provenance"].with_changes("all", artifacts=artifacts).drawn().tables["records"]
    )
    assert table.rows == [
        ["networks", "mnist", "a", "one, two", "2020-01-02", "CPU", "in part"],
        ["networks", "mnist", "b", "unknown", "2020-01-02", "CPU", "no"],
        ["networks", "mnist", "c", "one", "2020-01-02", "CPU", "yes"],
    ]


def test_no_record_of_the_reference_lacks_a_row(reference):
    report = reference["provenance"]
    rows = report.drawn().tables["records"].rows
    folders = report.inputs["all"].parent.glob("*/*/record.json")
    stored = {"/".join(path.parts[-3:-1]) for path in folders}
    assert set() != stored <= {f"{rule}/{name}-{key}" for rule, name, key, *_ in rows}
