import json

import pytest
from PIL import Image

import resight
from tests.scenes import BLUE, HALL_START, RED, block, draw, write_passers
from tests.serving import served


@pytest.fixture(scope="module")
def folder(tmp_path_factory, small_models):
    """Red and blue pass three times each, in turns."""
    root = tmp_path_factory.mktemp("searching")
    with resight.open(root / "gallery", **small_models) as gallery:
        gallery.index(write_passers(root / "passers.mp4"), start=HALL_START)
    return root / "gallery"


@pytest.fixture(scope="module", params=["open", "Client"])
def gallery(request, folder, small_models):
    if request.param == "open":
        with resight.open(folder, **small_models) as opened:
            yield opened
    else:
        with served(folder, **small_models) as client:
            yield client


def frames(result):
    return sorted(match.first_frame for match in result.matches)


def test_someone_absent_gets_no_match_and_all_says_why(gallery):
    stranger = block((30, 200, 30))
    assert (gallery.search(stranger).matches, gallery.search(stranger).searched) == ([], 6)
    nearest = gallery.search(stranger, all=True).matches
    assert [(match.likely, match.score < match.threshold) for match in nearest] == [(False, True)] * 6


def test_a_sighting_finds_the_others_and_not_itself(gallery):
    first = next(gallery.sightings()).sighting_id
    result = gallery.search(sightings=first)
    assert (frames(result), result.searched) == ([101, 201], 5)
    assert frames(gallery.search(sightings=result.matches)) == [1]
    assert len(gallery.search(sightings=[first], all=True, top=5).matches) == 5
    assert frames(gallery.search(block(RED), sightings=first, since="2027-01-05T09:00:19Z")) == [201]


def test_several_pictures_are_searched_for_by_their_mean(gallery):
    orange, purple = block((200, 85, 0)), block((200, 0, 85))
    assert frames(gallery.search(orange)) == frames(gallery.search(purple)) == []
    assert frames(gallery.search(orange, purple)) == [1, 101, 201]


def test_reranking_draws_the_query_to_its_matches_and_invents_none(gallery):
    faded = block((200, 65, 30))
    plain, again = (gallery.search(faded, top=1, rerank=rerank).matches for rerank in (False, True))
    assert len(again) == 1
    assert again[0].cosine > plain[0].cosine
    assert gallery.search(block((30, 200, 30)), rerank=True).matches == []


def test_a_query_that_makes_no_sense_is_refused(gallery):
    first = next(gallery.sightings()).sighting_id
    for pictures, options, complaint in [
        ([], {}, "Give a picture or a sighting"),
        ([], {"sightings": "nobody"}, "no sighting 'nobody'"),
        ([], {"sightings": first, "kind": "vehicle"}, "both kinds"),
        ([], {"sightings": first, "box": (0, 0, 5, 5)}, "this search has none"),
        ([block(RED), b"text"], {}, "Picture 2 is not a picture"),
        ([block(RED), draw((RED, 20, 20), (BLUE, 200, 20))], {}, "Picture 2 should show one"),
        ([block(RED)] * 33, {}, "at most 32"),
        ([[block(RED)]], {}, "not list"),
    ]:
        with pytest.raises(resight.InputError, match=complaint):
            gallery.search(*pictures, **options)


def test_the_command_searches_by_the_sighting_that_it_printed(folder, tmp_path, cli):
    Image.fromarray(block(BLUE)).save(query := tmp_path / "blue.png")
    printed = cli("search", query, query, "--top", 1, "--data", folder).stdout.split()[-1]
    sheet = tmp_path / "sheet.png"
    answer = cli("search", "--sighting", printed, "--rerank", "--json", "--sheet", sheet, "--data", folder)
    assert [match["first_frame"] % 100 for match in json.loads(answer.stdout)["matches"]] == [56, 56]
    assert sheet.exists()
