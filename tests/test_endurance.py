"""The running node on looping input with random faults. Under --soak it lasts an hour."""

import array
import itertools
import random
import time
from dataclasses import replace

import numpy as np
import pytest
from peers import Arm, Camera, bad_shots, demo_shot, image_message, xyz
from programs import nearest_fruit, truth

# Each pass is this many metres further along the row, so that there is always new fruit.
STRIDE = 3


def faulty_shots(index, chance):
    """Faults of one view, as the node rightly uses a shot that only lacks its CameraInfo, or half of one."""
    good = demo_shot(index)
    noise = image_message(np.zeros((480, 640, 3), np.uint8), "rgb8")
    noise.data = array.array("B", chance.randbytes(len(noise.data)))
    oversized = image_message(np.zeros((600, 9000, 3), np.uint8), "rgb8")
    dropped, late = replace(good, colour=None), replace(good, age=1.5)
    return [
        dropped,
        late,
        replace(good, colour=noise),
        replace(good, colour=oversized),
        *(shot for shot, _ in bad_shots(index) if shot.pose),
    ]


def lose_a_peer(robot, chance):
    if chance.random() < 0.5:
        robot.between_callbacks(robot.camera.destroy)
        robot.camera = robot.between_callbacks(lambda: Camera(robot.node))
    else:
        robot.arm.vanish()
        time.sleep(chance.uniform(0, 1))
        robot.arm = robot.between_callbacks(lambda: Arm(robot.node))


@pytest.mark.campaign
def test_random_faults_bring_no_crash_no_growth_and_no_forbidden_goal(robot, rounds):
    chance, fruit, arms = random.Random(1), truth(), set()
    views = [(demo_shot(index), faulty_shots(index, chance)) for index in range(10)]
    robot.start()
    # The first oversized image enlarges the buffers once, which is not growth.
    for shot in views[0][1] * 3:
        robot.publish(shot, robot.now())
        time.sleep(0.1)
    started, sizes = time.monotonic(), []
    for number in itertools.count():
        robot.enable()
        arms.add(robot.arm)
        view, faulty = chance.choice(views)
        pose = [view.pose[0] + STRIDE * number, *view.pose[1:]]
        for _ in range(rounds(60, 300)):
            shot = chance.choice(faulty) if chance.random() < 0.05 else view
            robot.publish(replace(shot, pose=pose), robot.now())
            time.sleep(1 / 30 - time.monotonic() % (1 / 30))
        assert robot.process.poll() is None
        sizes.append(robot.megabytes("RssAnon"))
        print(f"{time.monotonic() - started:.0f} s, {robot.frames} frames, {sizes[-1]:.0f} MB")
        if time.monotonic() - started > rounds(12, 3600) and robot.frames > 100:
            break
        if number % 3 == 1:
            lose_a_peer(robot, chance)

    goals = [goal for arm in arms for goal in arm.goals]
    early, late = (np.median(part) for part in np.array_split(sizes, 4)[1::2])
    print(
        f"{time.monotonic() - started:.0f} s, {robot.frames} frames, {len(goals)} goals, {early:.0f} then {late:.0f} MB"
    )
    assert late < early + 25 and len(goals) > len(sizes)
    assert all(arm.most_at_once <= 1 and max(arm.ages, default=0) < 1.5 for arm in arms)
    assert len({goal.target_id for goal in goals}) == len(goals)
    wrong, served = [], set()
    for x, y, z in (xyz(goal.position) for goal in goals):
        number, along = divmod(x + 0.5, STRIDE)
        index, error = nearest_fruit([along - 0.5, y, z], fruit)
        if fruit[index]["class"] != "red" or error > 0.015 or (number, index) in served:
            wrong.append((number, index, fruit[index]["class"], error))
        served.add((number, index))
    assert not wrong, f"{len(wrong)} goals: {wrong}"
