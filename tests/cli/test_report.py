from tests.runtime.web.report.stores import data_of, hourly, make_store


def test_report_writes_the_page_and_names_it(tmp_path, cli):
    deer, person = shots = hourly("deer", "person")
    make_store(tmp_path, {"gate": shots, "pond": hourly("fox")})
    page = tmp_path / "report.html"
    assert cli("report", tmp_path).stdout == f"{page}\n"
    assert (deer.is_in(page), person.is_in(page)) == (True, False)

    page = tmp_path / "own.html"
    cli("report", tmp_path, "--out", page, "--people", "--camera", "gate")
    assert person.is_in(page)
    assert [camera["name"] for camera in data_of(page)["cameras"]] == ["gate"]


def test_a_wrong_folder_is_named(tmp_path, cli):
    assert "is not a results folder" in cli("report", tmp_path / "missing", status=1).stderr
    assert not any(tmp_path.iterdir())
