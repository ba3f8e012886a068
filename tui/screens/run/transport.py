"""The controls of a replay."""

from typing import ClassVar

from textual.binding import Binding, BindingType

from teamrace.engine.watch.replay_feed import ReplayFeed
from teamrace.tui.messages import Watch
from teamrace.tui.screens.run.steering import Steering

_SEEK_SHARE = 0.05


class Transport(Steering):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "play", "Play/pause", tooltip="Play or pause the replay"),
        Binding("n", "next_best", "Next best", tooltip="Jump to the run's next best"),
        Binding("comma", "seek(-1)", "Seek back", False, tooltip="Seek back in the replay"),
        Binding("full_stop", "seek(1)", "Seek on", False, tooltip="Seek forward in the replay"),
        Binding("minus", "speed(-1)", "Slower", False, tooltip="Replay more slowly"),
        Binding("plus,equals_sign", "speed(1)", "Faster", False, tooltip="Replay faster"),
        Binding("j", "join", "Join live", tooltip="Leave the replay, and join the live run"),
    ]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("play", "next_best", "seek", "speed", "join"):
            return isinstance(self.feed, ReplayFeed) and (
                action != "join" or self.feed.folder.engine_alive()
            )
        return super().check_action(action, parameters)

    @property
    def _replay(self) -> ReplayFeed:
        assert isinstance(self.feed, ReplayFeed)
        return self.feed

    def action_play(self) -> None:
        replay = self._replay
        replay.playing = replay.at_end or not replay.playing
        if replay.at_end:
            replay.seek(0)
        self.repaint()

    def action_next_best(self) -> None:
        self._replay.jump_to_next_best()

    def action_seek(self, direction: int) -> None:
        replay = self._replay
        replay.seek(replay.position + direction * _SEEK_SHARE * replay.whole.raced)
        self.repaint()

    def action_speed(self, steps: int) -> None:
        self._replay.change_speed(steps)
        self.repaint()

    def action_join(self) -> None:
        self.post_message(Watch(self._replay.folder))
