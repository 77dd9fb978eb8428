"""Camera, node and arm on three hosts, with compressed images and 5% of all packets lost."""

import time

import hosts
import pytest
from peers import wait_for
from programs import assert_one_goal_on_each_of

ROBOT = "(robot := stack.enter_context(Robot(log, '/')))"


@pytest.mark.campaign
def test_it_works_through_lost_packets_and_a_partition_brings_no_stale_or_repeated_goal(tmp_path, rounds):
    with hosts.network(3, tmp_path, "fastdds_lossy.xml", loss=0.05) as (camera, node, arm):
        camera.ask(f"{ROBOT}.be_a_remote_camera()")
        arm.ask(f"{ROBOT}.camera.destroy()")
        node.ask("stack.enter_context(lone_node(log, **{'camera.source': 'compressed'}))")

        def health(part):
            return " ".join(arm.ask(f"robot.health.get('{part}', ())"))

        def goals():
            return arm.ask("robot.arm.positions()")

        def show(index):
            camera.ask(f"setattr(robot, 'shot', compressed_shot({index}))")

        def wait_until_done():
            arm.ask("robot.wait_frames(8)")
            wait_for(lambda: arm.ask("robot.plan.state == Plan.DONE"))

        show(0)
        wait_for(lambda: health("camera") == "ok seeing", seconds=60)
        assert arm.ask("robot.enable().success")
        wait_for(lambda: len(goals()) >= 4)
        before, seconds = arm.ask("robot.frames"), rounds(3, 60)
        time.sleep(seconds)
        share = (arm.ask("robot.frames") - before) / (seconds * camera.ask("robot.rate"))
        print(f"{share:.0%} of the frames came through")
        assert share > 0.5
        wait_until_done()

        # The camera is cut off, and meanwhile shown new fruit.
        camera.is_cut, sent = True, len(goals())
        show(4)
        wait_for(lambda: "error blind" in health("camera"))
        time.sleep(rounds(1, 30))
        assert len(goals()) == sent
        camera.is_cut = False
        wait_for(lambda: len(goals()) > sent, seconds=60)
        wait_until_done()

        # The arm and its heartbeat are cut off just before a goal is due.
        show(9)
        time.sleep(0.3)
        arm.is_cut = True
        time.sleep(rounds(6, 30))
        assert "pick target" in node.ask("log.read_text()").split("enabled, for")[-1]
        arm.is_cut, sent = False, len(goals())
        wait_for(lambda: "error disabled" in health("arm"), seconds=60)
        time.sleep(1)
        assert len(goals()) == sent and arm.ask("robot.enable().success")
        wait_for(lambda: len(goals()) > sent, seconds=60)

        assert_one_goal_on_each_of(goals(), at_least=6)
        assert arm.ask("max(robot.arm.ages)") < 2.5 and arm.ask("robot.arm.most_at_once") == 1
