import threading

from rclpy.executors import SingleThreadedExecutor
from rclpy.task import Future

from guardian_ros.ros.spinning import Spinner, helper_node


def test_closing_does_not_wait_for_a_suspended_callback_as_humble_would(robot, monkeypatch):
    real, began = SingleThreadedExecutor.shutdown, threading.Event()

    def humbles(executor, timeout_sec=None):
        return executor._work_tracker.wait(timeout_sec) and real(executor, timeout_sec)

    async def suspended():
        began.set()
        await never

    monkeypatch.setattr(SingleThreadedExecutor, "shutdown", humbles)
    never = Future()
    spinner = Spinner(helper_node("spinning", robot.context))
    spinner.node.create_guard_condition(suspended).trigger()
    assert began.wait(60)
    closing = threading.Thread(target=spinner.close, daemon=True)
    closing.start()
    closing.join(30)
    assert not closing.is_alive()
