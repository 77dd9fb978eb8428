"""The accuracy of locating and tracking, and the size of the planning load, on the seeded benchmarks of `tomatobot-sim`."""

import json

import pytest
from programs import succeed


@pytest.mark.campaign
def test_half_hidden_fruit_is_placed_to_millimetres_with_an_honest_covariance(rounds):
    figures = json.loads(succeed("tomatobot-sim", "positions", "--scenes", rounds(40, 1000)).stdout)
    assert figures["error_median_mm"] <= 2 and figures["error_p95_mm"] <= 8, figures
    assert figures["located_percent"] >= 90 and 90 <= figures["in_95_ellipsoid_percent"] <= 99, figures


@pytest.mark.campaign
def test_fruit_keeps_its_id_along_a_swinging_row_and_back(rounds):
    figures = json.loads(succeed("tomatobot-sim", "tracking", "--rows", rounds(1, 20), "--length", rounds(1, 2)).stdout)
    assert figures["duplicated_or_swapped_percent"] < rounds(3, 1) and figures["untracked"] <= figures["fruit"] / 100, (
        figures
    )


@pytest.mark.campaign
def test_the_planned_ways_in_miss_the_stalks(rounds):
    figures = json.loads(succeed("tomatobot-sim", "ways", "--rows", rounds(1, 40)).stdout)
    assert figures["picked_percent"] > 80 and figures["picks_that_collide"] <= figures["ripe"] / 100
    assert figures["grasps_that_miss"] <= figures["ripe"] / 20


def test_bench_times_every_stage():
    stages = json.loads(succeed("tomatobot", "bench", "--size", "848x480", "--frames", 3, "--json").stdout)[
        "milliseconds"
    ]
    assert {"decode and register", "organs", "diseases", "locate", "track", "plan"} < set(stages)
    assert all(0 < median <= p99 <= stages["whole frame"][1] for median, p99 in stages.values())


def test_the_planning_benchmark_has_200_targets_and_sends_goals():
    figures = json.loads(succeed("tomatobot-sim", "planning", "--frames", 20).stdout)
    assert figures["targets"] >= 200 and figures["goals"] >= 5
