from contextlib import closing

import pytest

from federation.api import marks
from federation.api.components import Part
from federation.api.customization import Customization
from federation.api.objects import Kind
from federation.hub.steps.reading import read
from federation.interpret.interpreter import InterpreterError, Lifecycle, Report
from federation.interpret.lua import ration, runner
from federation.interpret.lua.ration import Ration, Resting
from federation.interpret.lua.runner import Runner, Script
from federation.interpret.registry import Interpreters
from federation.placement.request import Sharing

POD = {"spec": {"containers": [{"name": "a", "resources": {"requests": {"cpu": "500m"}}}], "serviceAccountName": "sa"}}
JOB = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "a"}, "spec": {"parallelism": 2, "template": POD}}
KIND = Kind.of(JOB)


@pytest.fixture(scope="module")
def lua():
    with closing(Runner()) as shared:
        yield lambda body, *arguments, **options: shared.call(script(body), arguments, **options)[0]


@pytest.fixture(scope="module")
def registry():
    with closing(Interpreters()) as shared:
        yield shared


@pytest.fixture
def scripted(registry):
    """The Job interpreter under one customization for each mapping of operations to scripts."""
    names = "ab"

    def customize(*customizations):
        for name, scripts in zip(names, customizations, strict=False):
            registry.customize(name, customization(name, scripts))
        return registry[KIND]

    yield customize
    for name in names:
        registry.customize(name, None)


def script(body):
    return Script("test", f"function F(a, b)\n{body}\nend", "F")


def customization(name, scripts, api_version="batch/v1", kind="Job"):
    written = {operation: {"luaScript": source} for operation, source in scripts.items()}
    spec = {"target": {"apiVersion": api_version, "kind": kind}, "customizations": written}
    return Customization.parse({"apiVersion": "v", "kind": "Customization", "metadata": {"name": name}, "spec": spec})


def test_data_comes_back_as_it_went(lua):
    data = {"text": "é\n\0", "whole": 2**40, "part": 0.5, "no": False, "list": [1, [2]], "map": {}, "none": []}
    assert lua("return a", data, references=1) == data


def test_null_is_nil(lua):
    assert lua("return {a.x == nil, b == nil}", {"x": None}, None) == [True, True]


def test_an_empty_table_that_no_input_explains_is_dropped(lua):
    assert lua("a.new = {}; return a", {"old": []}, references=1) == {"old": []}


def test_pairs_follows_the_order_in_which_keys_were_added(lua):
    body = """
        local t, seen = {z = 1, ["y y"] = {x = 1}, gone = 1, 'first'}, {}
        t.m, t.gone = 1, nil
        t.a = 1
        for key in pairs(t) do table.insert(seen, key) end
        return seen"""
    assert lua(body) == [1, "z", "y y", "m", "a"]


def test_goto_skips_to_a_loops_next_turn(lua):
    body = """
        local seen = {"goto continue ::continue::"}
        for _, n in ipairs(a) do
          if n == 2 then goto continue end
          if n == 5 then break end
          local m = 0
          while (function() do return m < 9 end end)() do
            m = m + 1
            if m == 1 then goto next elseif m == 3 then break end
            repeat break until true
            seen[#seen + 1] = n * 10 + m
            ::next:: -- end
          end
          ::continue::
        end
        return seen"""
    assert lua(body, [1, 2, 3, 5, 6]) == ["goto continue ::continue::", 12, 32]


def test_format_takes_any_value_as_text(lua):
    body = "return ('%s %v %5s %d%% %.1f'):format(nil, true, 1, 2, 0.25 + 1)"
    assert lua(body) == "nil true     1 2% 1.2"


def test_braces_in_strings_and_comments_are_left_alone(lua):
    body = """-- it's {
        --[==[ ]] } ]==]
        return {"{", '\\'}', [[{]], table.concat{"a", "b"}, #{1, 2}}"""
    assert lua(body) == ["{", "'}", "{", "ab", 2]


@pytest.mark.parametrize(
    ("call", "result"),
    [
        ('resourceAdd("1Gi", "512Mi")', "1536Mi"),
        ('resourceAdd("500m", 1, nil)', "1500m"),
        ('getResourceQuantity("1Ki")', 1024),
        ('getResourceQuantity("250m")', 0.25),
        ("accuratePodRequirements(a)", {"resourceRequest": {"cpu": "500m"}}),
        (
            'getPodDependencies(a, "n")',
            [{"apiVersion": "v1", "kind": "ServiceAccount", "namespace": "n", "name": "sa"}],
        ),
    ],
)
def test_the_kube_library(lua, call, result):
    assert lua(f'return require("kube").{call}', POD) == result


def test_a_script_sees_only_the_listed_names(lua):
    found = lua("local names = {} for name in pairs(_G) do names[name] = true end return {names, os.execute == nil}")
    hidden = {"io", "python", "debug", "package", "load", "loadstring", "dofile", "getfenv", "getmetatable"}
    assert "string" in found[0]
    assert not hidden & found[0].keys()
    assert found[1]


def test_one_call_leaves_nothing_for_the_next(lua):
    lua("leaked = 1; string.upper = nil; require('kube').resourceAdd = nil")
    assert lua("return {leaked == nil, ('a'):upper(), require('kube').resourceAdd(1)}") == [True, "A", "1"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("\nerror('no')", "line 3: no"),
        ("return a.b.c", "line 2: attempt to index"),
        ("local t = {}\nt[nil] = 1", "line 3: table index is nil"),
        ("return {1,", "line 3: unexpected symbol"),
        ("for i = 1, 2 do goto on\n::on:: end\nerror('no')", "line 4: no"),
        ("for i = 1, 2 do\nfor j = 1, 2 do goto on end\n::on:: end", "line 3: .*near 'on'"),
        ("return string.format('%d', {})", "line 2: bad argument"),
        ("return {text = ('x'):rep(2^23)}", "larger than 4 MiB"),
        ("return require('io')", "line 2: there is no module io"),
        ("return require('kube').resourceAdd('lots')", "line 2: kube.resourceAdd: .*lots"),
        ("return F() + 1", "line 2: stack overflow"),
        ("local s = 'x'\nwhile true do s = s .. s end", "line 3: the script used more than 64 MiB"),
        (
            "local ok = pcall(function(s) while true do s = s .. s end end, 'x')",
            "line 2: the script used more than 64 MiB",
        ),
        ("local t = {} t.t = t return t", "contains itself"),
        ("local t = {('x'):rep(999)} for i = 1, 40 do t = {t, t} end return t", "larger than 4 MiB"),
        ("return {f = F}", "f: a function is not data"),
        ("return {1, x = 2}", "only string keys"),
        ("return 0/0", "not a number that JSON can hold"),
        ("return string.char(255)", "not UTF-8"),
    ],
)
def test_a_fault_is_explained_and_harms_no_other_script(lua, body, message):
    with pytest.raises(InterpreterError, match=message):
        lua(body)
    assert lua("return a", body) == body


@pytest.mark.parametrize(
    "loop",
    [
        "while true do end",
        "while true do pcall(function() while true do end end) end",
        "while true do xpcall(error, function() while true do end end) end",
        "return string.rep('a', 200):find('.-.-.-.-.-.-.-b')",
    ],
)
def test_a_script_that_never_ends_is_stopped(lua, loop, monkeypatch):
    monkeypatch.setattr(runner, "SECONDS", 0.02)
    with pytest.raises(InterpreterError, match="line 3: the script ran for too long"):
        lua(f"\n{loop}")
    assert lua("return a", loop) == loop


def test_compiled_code_is_refused():
    with closing(Runner()) as own, pytest.raises(InterpreterError, match="compiled code"):
        own.call(Script("test", "\x1bLuaQ", "F"), [])


def test_a_script_that_loops_on_one_object_still_serves_others(lua, monkeypatch):
    monkeypatch.setattr(runner, "SECONDS", 0.02)
    body = "while a < 0 do end return a"
    for number in (1, 2, 3):
        with pytest.raises(InterpreterError, match="too long"):
            lua(body, -number)
        assert lua(body, number) == number


SLOW = "for _ = 1, 3e6 do end"


@pytest.mark.parametrize("body", [SLOW, f"os.time() {SLOW}", "while a < 0 do end"], ids=["slow", "clock", "loops"])
def test_a_costly_script_rests_and_loses_nothing(body, monkeypatch):
    monkeypatch.setattr(ration, "BURST", 0)
    monkeypatch.setattr(runner, "SECONDS", 0.02 if "while" in body else 5)
    now, costly = 0.0, script(f"{body} return a")
    with closing(Runner(Ration(), lambda: now)) as own:

        def answer(number):
            try:
                return own.call(costly, [number])[0]
            except InterpreterError as error:
                return str(error)

        first = answer(-1)
        with pytest.raises(Resting) as rest:
            answer(2)
        assert own.call(script("return a"), [3])[0] == 3
        now += rest.value.seconds + 0.001
        assert answer(2) == 2
        assert answer(-1) == first, "what was answered needs no turn"


def test_a_script_gets_its_share_however_many_ask():
    shares, spent, waits = Ration(), 0, []
    for now in (tick / 100 for tick in range(10_000)):
        shares.admit("quick", now)
        shares.charge("quick", ration.FREE, now)
        try:
            shares.admit("slow", now)
        except Resting as rest:
            waits.append(now + rest.seconds)
        else:
            shares.charge("slow", 0.2, now)
            spent += 0.2
    assert spent == pytest.approx(100 * ration.SHARE, abs=0.7)
    assert len({round(when, 2) for when in waits[:50]}) == 50


def test_a_script_replaces_only_its_own_operation(scripted):
    job = scripted({"healthInterpretation": "function InterpretHealth(obj) return false end"})
    assert job.health(JOB) == "Unhealthy"
    assert job.replicas(JOB).replicas == 2
    assert job.lifecycle is Lifecycle.BATCH
    assert job.health(JOB | {"apiVersion": "batch/v2"}) == "Healthy"


def test_a_customization_takes_effect_and_is_undone(registry):
    seven = customization("a", {"replicaResource": "function GetReplicas(obj) return 7 end"})
    assert registry.customize("a", seven) == {KIND}
    assert registry.customize("a", seven) == set()
    assert registry[KIND].replicas(JOB).replicas == 7
    assert registry.customize("a", None) == {KIND}
    assert registry[KIND].replicas(JOB).replicas == 2


def test_the_first_customization_wins_and_dependencies_add_up(scripted):
    def scripts(number):
        secret = f"{{apiVersion = 'v1', kind = 'Secret', name = 's{number}'}}"
        return {
            "replicaResource": f"function GetReplicas() return {number} end",
            "dependencyInterpretation": f"function GetDependencies() return {{{secret}}} end",
        }

    job = scripted(scripts(1), scripts(2))
    assert job.replicas(JOB).replicas == 1
    assert [each.ref.name for each in job.dependencies(JOB)] == ["s1", "s2"]


def test_components_revision_retention_and_status(scripted):
    job = scripted(
        {
            "componentResource": """function GetComponents(obj)
                return {{name = 'w', replicas = 3, replicaRequirements = {resourceRequest = {cpu = 0.5}}}} end""",
            "replicaRevision": "function ReviseReplica(obj, n) obj.spec.size = n return obj end",
            "retention": "function Retain(desired, seen) desired.spec.size = seen.spec.size return desired end",
            "statusReflection": "function ReflectStatus(obj) return {n = obj.status.n} end",
            "statusAggregation": """function AggregateStatus(obj, items)
                obj.status = {n = items[1].status.n, from = items[1].clusterName} return obj end""",
        }
    )
    [workers] = job.components(JOB)
    assert (workers.name, workers.replicas, workers.requests) == ("w", 3, {"cpu": 500})
    assert job.retain(JOB, job.revise(JOB, 5)) == JOB | {"spec": JOB["spec"] | {"size": 5}}
    assert job.status(JOB | {"status": {"n": 1, "other": 2}}) == {"n": 1}
    assert job.aggregate(JOB, [Report("b", {"n": 2}), Report("a", {"n": 1})]) == {"n": 1, "from": "a"}
    assert job.status(JOB) is None, "a script may take a status for granted"
    assert job.aggregate(JOB, [Report("a")]) is None


@pytest.mark.parametrize(
    ("operation", "source", "method", "message"),
    [
        ("replicaResource", "function GetReplicas() return -1 end", "replicas", "replica: expected a number"),
        ("replicaResource", "function getReplicas() end", "replicas", "defines no function GetReplicas"),
        ("healthInterpretation", "function InterpretHealth() return 'yes' end", "health", "expected a boolean"),
        ("componentResource", "function GetComponents() return {{replicas = 1}} end", "components", "needs a name"),
        ("dependencyInterpretation", "function GetDependencies() return {{name = 'a'}} end", "dependencies", "kind"),
    ],
)
def test_a_wrong_result_names_its_script(scripted, operation, source, method, message):
    with pytest.raises(InterpreterError, match=f"Customization a, {operation}.*{message}"):
        getattr(scripted({operation: source}), method)(JOB)


@pytest.mark.parametrize(
    ("count", "others", "sharing"),
    [
        (0, {}, Sharing.COPIES),
        (2, {}, Sharing.WHOLE),
        (0, {"replicaRevision": "function ReviseReplica(obj) return obj end"}, Sharing.REPLICAS),
    ],
)
def test_how_a_kind_that_only_scripts_know_is_shared(registry, count, others, sharing):
    thing = JOB | {"apiVersion": "example.com/v1", "kind": "Thing"}
    scripts = {"replicaResource": f"function GetReplicas() return {count} end"} | others
    registry.customize("thing", customization("thing", scripts, "example.com/v1", "Thing"))
    reading = read(thing, registry[Kind.of(thing)])
    assert (reading.error, reading.sharing) == ("", sharing)


def test_a_script_that_revises_a_job_leaves_its_completions_divided(scripted):
    job = scripted({"replicaRevision": "function ReviseReplica(obj, n) obj.spec.size = n return obj end"})
    spec = job.revise(JOB | {"spec": JOB["spec"] | {"completions": 10}}, 1, Part(0, ({"": 1}, {"": 1})))["spec"]
    assert (spec["size"], spec["completions"]) == (1, 5)


def test_the_hubs_marks_survive_a_retention(scripted):
    job = scripted({"retention": "function Retain(obj, seen) obj.metadata = seen.metadata return obj end"})
    ours = {"name": "a", "labels": {marks.HUB: "h"}, "annotations": {marks.CONTENT: "new"}, "finalizers": ["held"]}
    theirs = {"name": "a", "annotations": {marks.CONTENT: "old", marks.POLICY_NAME: "old", "local": "kept"}}
    retained = job.retain(JOB | {"metadata": ours}, JOB | {"metadata": theirs})
    assert retained["metadata"] == ours | {"annotations": {marks.CONTENT: "new", "local": "kept"}}


def test_a_script_cannot_aim_a_copy_at_another_object(scripted):
    job = scripted({"retention": "function Retain(obj) obj.metadata.namespace = 'kube-system' return obj end"})
    with pytest.raises(InterpreterError, match=r"metadata\.namespace: a script cannot change it"):
        job.retain(JOB, JOB)
