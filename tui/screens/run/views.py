"""Each view of a run, with its screen."""

from teamrace.tui.screens.run.agent_screen import AgentScreen
from teamrace.tui.screens.run.arms_screen import ArmsScreen
from teamrace.tui.screens.run.ask_screen import AskScreen
from teamrace.tui.screens.run.best_screen import BestScreen
from teamrace.tui.screens.run.combine_screen import CombineScreen
from teamrace.tui.screens.run.compare_screen import CompareScreen
from teamrace.tui.screens.run.family_screen import FamilyScreen
from teamrace.tui.screens.run.feed_screen import Screens
from teamrace.tui.screens.run.files_screen import FilesScreen
from teamrace.tui.screens.run.forum_screen import ForumScreen
from teamrace.tui.screens.run.lineage_screen import LineageScreen
from teamrace.tui.screens.run.live_screen import LiveScreen
from teamrace.tui.screens.run.own_answer_screen import OwnAnswerScreen
from teamrace.tui.screens.run.plot_screen import PlotScreen
from teamrace.tui.screens.run.present_screen import PresentScreen
from teamrace.tui.screens.run.report_screen import ReportScreen
from teamrace.tui.screens.run.rescore_screen import RescoreScreen
from teamrace.tui.screens.run.search_screen import SearchScreen
from teamrace.tui.screens.run.story_screen import StoryScreen
from teamrace.tui.screens.run.team_screen import TeamScreen

SCREENS: Screens = {
    "agent": AgentScreen,
    "arms": ArmsScreen,
    "ask": AskScreen,
    "best": BestScreen,
    "combine": CombineScreen,
    "compare": CompareScreen,
    "family": FamilyScreen,
    "files": FilesScreen,
    "forum": ForumScreen,
    "lineage": LineageScreen,
    "live": LiveScreen,
    "own_answer": OwnAnswerScreen,
    "plot": PlotScreen,
    "present": PresentScreen,
    "report": ReportScreen,
    "rescore": RescoreScreen,
    "search": SearchScreen,
    "story": StoryScreen,
    "team": TeamScreen,
}
