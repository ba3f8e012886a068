"""A small project of each kind goes from its maintainer's commands to an applied patch."""

import shutil

import pytest

from support.processes import need
from support.scripted import Race, call, steps
from support.tasks import git, write_repository
from teamrace.engine.record import results

pytestmark = pytest.mark.slow

PYTHON = {
    "lib.py": "PAUSE = 200\n",
    "bench.py": "import lib, time\ntime.sleep(lib.PAUSE / 1000)\n",
    "test_lib.py": """import multiprocessing, socket, unittest

class Test(unittest.TestCase):
    def test_it(self):
        with multiprocessing.Pool(2) as pool, socket.create_server(("127.0.0.1", 0)) as server:
            socket.create_connection(server.getsockname()).close()
            open("/tmp/result", "w").write(str(pool.map(abs, [-1])))
""",
}
RUST = {
    "Cargo.toml": '[package]\nname = "p"\nversion = "0.1.0"\nedition = "2018"\n',
    "src/main.rs": "fn main() { std::thread::sleep(std::time::Duration::from_millis(200)); }\n",
    "tests/it.rs": "#[test]\nfn it() { assert_eq!(1 + 1, 2); }\n",
    ".gitignore": "target\nCargo.lock\n",
}
C = {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.10)\nproject(p C)\nenable_testing()\n"
    "add_executable(p main.c)\nadd_test(NAME runs COMMAND p)\n",
    "main.c": "#include <unistd.h>\nint main(void) { return usleep(200 * 1000); }\n",
    ".gitignore": "build\n",
}
NODE = {
    "package.json": '{"name": "p", "scripts": {"test": "node test.js"}}',
    "index.js": "exports.pause = 200\n",
    "test.js": "require('assert')(require('./index').pause >= 0)\n",
}
JAVA = {
    "A.java": "class A { public static void main(String[] a) throws Exception "
    "{ Thread.sleep(200); } }"
}
CMAKE = "cmake --build build && cd build && ctest"
PROJECTS = {
    "python3": (PYTHON, {"check": "python3 -m unittest", "time_command": "python3 bench.py"}),
    "cargo": (
        RUST,
        {
            "build": "cargo build --release",
            "check": "cargo test",
            "time_command": "target/release/p",
        },
    ),
    "cmake": (C, {"setup": "cmake -B build", "check": CMAKE, "time_command": "build/p"}),
    "cmake, built": (
        C,
        {
            "build": "cmake -B build && cmake --build build",
            "check": "cd build && ctest",
            "time_command": "build/p",
        },
    ),
    "npm": (
        NODE,
        {
            "check": "npm test",
            "time_command": "node -e 'setTimeout(() => 0, require(\"./\").pause)'",
        },
    ),
    "javac": (JAVA, {"build": "javac A.java", "check": "java A.java", "time_command": "java A"}),
}
NEED_NAMESPACES = ("python3", "cmake")


@pytest.mark.parametrize("kind", PROJECTS)
async def test_a_project_races_to_an_applied_patch(tmp_path, kind, isolated):
    need(shutil.which(program := kind.partition(",")[0]), f"Install {program}.")
    files, commands = PROJECTS[kind]
    repo = write_repository(tmp_path, files)
    own = " && ".join(f"( {commands[key]} )" for key in ("build", "check") if key in commands)
    edit = f"sed -i s/200/0/ $(git grep -l 200) && ( {own} ) >$TMPDIR/log 2>&1 || cat $TMPDIR/log"
    script = steps(call("shell", command=edit) + call("submit", path="."))
    race = Race(tmp_path, script, task=str(repo), goal="Be quick.", agent_turns=1, **commands)
    if kind in NEED_NAMESPACES and not isolated:
        with pytest.raises(Exception, match="Namespaces are off here"):
            await race
        return
    assert (await race).results()[0] == "[No output.]", race.results()
    assert race.state.best, race.results()
    git(repo, "apply", input=results.best_answer(race.folder, race.state))
    assert git(repo, "diff", "--shortstat") == b" 1 file changed, 1 insertion(+), 1 deletion(-)\n"
