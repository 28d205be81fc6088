import json
import shutil
from dataclasses import replace

import frictionless
import jsonschema
import pytest

import t3a
from t3a.base.errors import InputError
from t3a.data.labelled import read_labelled
from t3a.engine.cameras import submit
from t3a.engine.cameras.commands import DescribeLabel
from t3a.outputs.formats import Options, write_format
from t3a.store import Results
from tests.cards import NOON, write_still
from tests.models import picture_of
from tests.reviews import review
from tests.runtime.outputs.survey import CLASSES, rows_of

ABOUT = Options(title="Spring survey", contact="The field station", sampling_design="opportunistic")
PLACES = "camera,latitude,longitude,utc_offset\nnorth,51.5,4.25,+02:00\n=süd,-33.75,-70.5,-03:30\n"
SPECIES = "label,scientificName\ndeer,Cervus elaphus\nfox,Vulpes vulpes\n=hare,Lepus europaeus\nelk,Alces alces\n"


def export(survey, places=PLACES, species=SPECIES, about=ABOUT, camera=None):
    for name, text in {"deployments": places, "species": species}.items():
        if text:
            (survey.folder / f"{name}.csv").write_text(text, encoding="utf-8")
            about = replace(about, **{name: survey.folder / f"{name}.csv"})
    with Results.open(survey.out) as results:
        write_format(results, "camtrap-dp", survey.folder / "dp", replace(about, camera=camera))
    return [rows_of(survey.folder / "dp" / f"{table}.csv") for table in ("deployments", "media", "observations")]


def faults(folder, test_data):
    """Check the package against the standard's profile, and its tables against their schemas, offline."""
    package = json.loads((folder / "datapackage.json").read_text())
    profile = json.loads((test_data / "camtrap-dp" / "camtrap-dp-profile.json").read_text(encoding="utf-8"))
    # The two schemas that it refers to lie on the web. frictionless has its own check of the first.
    del profile["allOf"][0], profile["allOf"][0]["properties"]["spatial"]["$ref"]
    jsonschema.Draft4Validator(profile).validate(package)
    del package["profile"]
    for resource in package["resources"]:
        schema = test_data / "camtrap-dp" / resource["schema"].rpartition("/")[2]
        resource["schema"] = json.loads(schema.read_text(encoding="utf-8"))
    return frictionless.Package(package, basepath=str(folder)).validate().flatten(["type", "message"])


def test_frictionless_passes_it(survey, test_data):
    survey.correct("north/DCIM/IMG_2.JPG", "fox")
    write_still(survey.cards / "north/undated.png")
    survey.run(survey.cards)
    between = picture_of("fox", CLASSES) // 2 + picture_of("deer", CLASSES) // 2
    with t3a.Runtime(survey.model, state=survey.out) as runtime:
        runtime.stream("live", adjuster="none", min_confidence=1.0).classify(between, time=NOON.astimezone())
    places = (
        PLACES.replace("offset\n", "offset,habitat,cameraHeight,baitUse,featureType\n") + "live,0,0,,=bog,1.2,No,Burrow"
    )
    deployments, _, observations = export(survey, places)
    assert [row["timestampIssues"] for row in deployments] == ["", "", "true"]
    assert [row["observationType"] for row in observations if row["deploymentID"] == "live"] == ["unknown"]
    assert faults(survey.folder / "dp", test_data) == []
    media = survey.folder / "dp" / "media.csv"
    media.write_bytes(media.read_bytes().replace(b"+02:00", b""))
    assert {kind for kind, _ in faults(survey.folder / "dp", test_data)} >= {"type-error"}


def test_its_values(survey):
    survey.correct("north/DCIM/IMG_2.JPG", "fox")
    deployments, media, observations = export(survey)
    keys = ("deploymentID", "latitude", "longitude", "deploymentStart", "deploymentEnd")
    assert [[row[key] for key in keys] for row in deployments] == [
        ["'=süd", "-33.75", "-70.5", "2024-05-04T12:01:00-03:30", "2024-05-05T12:00:00-03:30"],
        ["north", "51.5", "4.25", "2024-05-04T12:00:00+02:00", "2024-05-04T15:00:03+02:00"],
    ]
    paths = {row["mediaID"]: row["filePath"] for row in media}
    assert [
        (paths.get(row["mediaID"]), row["observationType"], row["scientificName"], row["classificationMethod"])
        for row in observations
        if row["deploymentID"] == "north"
    ] == [
        ("media/north/DCIM/IMG_1.JPG", "animal", "Cervus elaphus", "machine"),
        ("media/north/DCIM/IMG_2.JPG", "animal", "Vulpes vulpes", "human"),
        ("media/north/DCIM/IMG_3.JPG", "blank", "", "machine"),
        ("media/north/DCIM/IMG_4.JPG", "human", "", "machine"),
        ("media/north/CLIP.MP4", "animal", "Vulpes vulpes", "machine"),
        (None, "animal", "Cervus elaphus", "machine"),
        (None, "animal", "Vulpes vulpes", "human"),
        (None, "human", "", "machine"),
        (None, "animal", "Vulpes vulpes", "machine"),
    ]
    assert {row["eventID"] for row in observations} == {row["eventID"] for row in observations if not row["mediaID"]}
    package = json.loads((survey.folder / "dp" / "datapackage.json").read_text())
    assert package["temporal"] == {"start": "2024-05-04", "end": "2024-05-05"}
    assert package["spatial"]["bbox"] == [-70.5, -33.75, 4.25, 51.5]
    assert package["taxonomic"][0] == {"scientificName": "Cervus elaphus", "vernacularNames": {"eng": "deer"}}
    assert len(package["taxonomic"]) == 3
    assert [deployments[1][key] for key in ("locationID", "locationName", "cameraID")] == ["north"] * 3


def test_a_reviewed_visit_has_its_details_and_no_blank(survey, test_data):
    submit(survey.out, DescribeLabel("Deer", scientific="Cervus  elaphus"))
    submit(survey.out, DescribeLabel("fox", scientific="Vulpes vulpes"))
    survey.settle("north/DCIM/IMG_1.JPG", "deer", by="A. B.", details={"sex": "male", "observationComments": "limps"})
    *_, observations = export(survey, species=None, camera="north")
    keys = ("observationType", "scientificName", "sex", "observationComments", "classifiedBy")
    deer = ["animal", "Cervus elaphus", "male", "limps", "A. B."]
    rows = [row for row in observations if row["classificationTimestamp"]]
    assert [[row[key] for key in keys] for row in rows] == [deer, deer, ["unknown", "", "", "", "A. B."], deer]
    assert faults(survey.folder / "dp", test_data) == []


def test_one_untidy_spreadsheet_gives_the_same_package(survey):
    untidy = (
        "Deployments 2024\n\nCamera;Lat;Long;UTC offset;Label;Scientific name\n"
        "NORTH;5,15E+01°;4,25 E;2;Deer;Cervus elaphus\n'=süd;33,75 S;\u221270,5;UTC-3:30;fox;Vulpes vulpes\n"
        "west;?;;;'=hare;Lepus europaeus\n;;;;;\n"
    )
    assert export(survey, untidy, None) == export(survey)


def test_all_that_is_missing_is_asked_for_at_once(survey):
    with pytest.raises(InputError) as caught:
        export(
            survey, "camera,latitude,longitude\nnorth,51.5,\n", "label,scientificName\nfox,Vulpes\ndeer,\n", Options()
        )
    asked = str(caught.value)
    for part in ("cameras =süd", "longitude in", "utc_offset in", "names of =hare, deer:", "--title", "--contact"):
        assert part in asked
    assert "latitude" not in asked
    assert not (survey.folder / "dp").exists()


def test_a_camera_that_was_moved(survey, caplog):
    places = (
        "camera,latitude,longitude,deploymentStart,deploymentEnd\n"
        "north,2,2,2024-05-04T14:00+02:00,2024-05-20\nnorth,1,1,2024-05-01T00:00+02:00,2024-05-04 12:30\n"
    )
    deployments, media, _ = export(survey, places, camera="north")
    assert [(row["deploymentID"], row["latitude"], row["deploymentEnd"]) for row in deployments] == [
        ("north-1", "1.0", "2024-05-04T12:30:00+02:00"),
        ("north-2", "2.0", "2024-05-20T23:59:59+02:00"),
    ]
    assert [row["deploymentID"] for row in media] == ["north-1"] * 3 + ["north-2"]
    assert "left out 3 files and 1 events" in caplog.text


def test_effort_without_photos_outages_and_a_second_species(survey, test_data):
    (id,) = survey.ids("north/DCIM/IMG_1.JPG")
    review(survey.out, [(id, {"deer": 2, "fox": None})])
    places = (
        "camera,latitude,longitude,utc_offset,start,end,outage_start,outage_end\n=süd,1,1,0,,,,\n"
        "north,2,2,0,2024-05-01,2024-05-20,2024-05-10,2024-05-11\nmute,3,3,0,2024-04-01,2024-04-30,,\n"
    )
    deployments, _, observations = export(survey, places)
    assert [(row["deploymentID"], row["deploymentStart"][5:10], row["deploymentEnd"][5:10]) for row in deployments] == [
        ("'=süd", "05-04", "05-05"),
        ("mute", "04-01", "04-30"), ("north.1", "05-01", "05-09"), ("north.2", "05-12", "05-20"),
    ]  # fmt: skip
    rows = [row for row in observations if row["eventID"] == f"v{id[1:]}" and row["classificationMethod"] == "human"]
    assert [(row["observationLevel"], row["scientificName"], row["count"]) for row in rows] == [
        (level, *seen) for level in ("media", "event") for seen in (("Cervus elaphus", "2"), ("Vulpes vulpes", ""))
    ]
    assert faults(survey.folder / "dp", test_data) == []


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("north,151.2,4,2,,", r"line 2, latitude: '151.2' is not in decimal degrees from -90 to 90"),
        ("north,51°30',4,2,,", "not in decimal degrees"),
        ("north,-51 N,4,2,,", "not in decimal degrees"),
        ("north,51,4,CET,,", "line 2, utc_offset: 'CET' is not an offset"),
        ("north,51,4,2,01/05/2024,", "line 2: '01/05/2024' could be"),
        ("north,51,4,2,,1.000", "decimal mark or a thousands mark"),
        ("north,51,4,2,,\nnorth,52,4,2,,", "overlap"),
        ("north,51,4,2,2030-01-01,", "no frame lies between"),
    ],
)
def test_unclear_deployments_are_refused(survey, rows, message):
    with pytest.raises(InputError, match=message):
        export(survey, f"camera,latitude,longitude,utc_offset,start,coordinateUncertainty\n{rows}\n", camera="north")


def test_the_users_own_file_is_not_overwritten(survey):
    own = survey.folder / "dp" / "deployments.csv"
    own.parent.mkdir()
    own.write_text(PLACES, encoding="utf-8")
    with pytest.raises(InputError, match="would overwrite your"):
        export(survey, None, about=replace(ABOUT, deployments=own))
    assert own.read_text(encoding="utf-8") == PLACES


def test_it_reads_back_as_data(survey):
    export(survey)
    shutil.copytree(survey.cards, survey.folder / "dp/media")
    labels = [(one.path.name, one.label) for one in read_labelled([survey.folder / "dp"]) if one.domain == "north"]
    names = ["Cervus elaphus", "Cervus elaphus", "empty", "human"]
    assert labels == [(f"IMG_{number}.JPG", name) for number, name in enumerate(names, 1)]
