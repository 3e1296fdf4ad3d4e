"""Other systems' job histories, as they write them and as people then save them."""

import json

import pytest
from typer.testing import CliRunner

from extender.cli import app
from extender.files.histories import read_history

SACCT = """\
JobID|User|Account|Partition|Priority|Submit|Start|End|Elapsed|NNodes|AllocTRES|State
1|ann|Vision Lab|gpu|10|2026-01-13T08:00:00|2026-01-13T08:30:00|2026-01-13T10:30:00|02:00:00|2|cpu=8,gres/gpu=16,node=2|COMPLETED
1.batch||Vision Lab|||2026-01-13T08:30:00|2026-01-13T08:30:00|2026-01-13T10:30:00|02:00:00|1|cpu=4,gres/gpu=8,node=1|COMPLETED
2|bob|speech|gpu|900|2026-01-13T09:00:00|2026-01-13T10:30:00|2026-01-13T11:30:00|01:00:00|1|gres/gpu:a100=2,gres/gpu=2,node=1|FAILED
3|bob|speech|cpu|900|2026-01-13T09:00:00|2026-01-13T09:00:00|2026-01-13T10:00:00|01:00:00|1|cpu=4,node=1|COMPLETED
4|bob|speech|gpu|900|2026-01-13T09:00:00|Unknown|Unknown|00:00:00|1||PENDING
"""  # noqa: E501
SWF = """\
; Version: 2.2
1 0 10 7200 16 -1 -1 16 9000 -1 1 1 1 -1 1 -1 -1 -1
2 3600 0 3600 2 -1 -1 2 4000 -1 1 2 2 -1 1 -1 -1 -1
3 3700 0 -1 2 -1 -1 2 4000 -1 5 2 2 -1 1 -1 -1 -1
"""
HELIOS = """\
job_id,user,vc,gpu_num,cpu_num,node_num,state,submit_time,start_time,end_time,duration,queue
1,uA,vcA,16,32,2,COMPLETED,2020-06-13 08:00:00,2020-06-13 08:00:00,2020-06-13 10:00:00,7200,0
2,uB,vcB,2,4,1,FAILED,2020-06-13 09:00:00,2020-06-13 09:00:00,2020-06-13 10:00:00,3600,0
3,uB,vcB,0,4,1,COMPLETED,2020-06-13 09:00:00,2020-06-13 09:00:00,2020-06-13 10:00:00,3600,0
"""
ACME = """\
job_id,user,node_num,gpu_num,cpu_num,type,state,submit_time,start_time,end_time,duration,queue,gpu_time
1,uA,2,16,32,Pretrain,COMPLETED,2023-03-13 08:00:00+08:00,2023-03-13 08:00:00+08:00,2023-03-13 10:00:00+08:00,7200,0,115200
2,uB,1,2,4,Eval,FAILED,2023-03-13 09:00:00+08:00,2023-03-13 09:00:00+08:00,2023-03-13 10:00:00+08:00,3600,0,7200
"""  # noqa: E501
ALIBABA_2023 = """\
name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,pod_phase,creation_time,deletion_time,scheduled_time
p1,4000,1024,8,1000,,LS,Running,0,14400,0
p2,4000,1024,2,1000,,BE,Failed,3600,7200,3600
p3,4000,1024,0,0,,BE,Running,3600,7200,3600
p4,4000,1024,1,1000,,BE,Pending,3600,7200,
"""
SPOT = """\
job_name,organization,gpu_model,cpu_request,gpu_request,worker_num,submit_time,duration,job_type
1,13,A10,4,8,2,0,7200,HP
2,57,A10,4,2,1,3600,3600,Spot
"""
PAI_TASKS = """\
j1,worker,1.0,Terminated,600.0,7800.0,600.0,29.3,800.0,V100
j1,evaluator,1.0,Terminated,700.0,7000.0,600.0,29.3,800.0,V100
j1,ps,2.0,Terminated,600.0,7800.0,600.0,29.3,,
j2,tensorflow,2.0,Failed,3600.0,7200.0,600.0,29.3,50.0,V100
j3,worker,1.0,Waiting,,,600.0,29.3,100.0,T4
"""
PAI_JOBS = "j1,i1,ann,Terminated,0.0,7800.0\nj2,i2,bob,Failed,3600.0,7200.0\n"


def philly():
    def job(name, start, end, *machines):
        detail = [{"ip": f"m{n}", "gpus": [f"gpu{i}" for i in range(n)]} for n in machines]
        times = {"start_time": f"2017-10-13 {start}:00:00", "end_time": f"2017-10-13 {end}:00:00"}
        attempts = [times | {"detail": detail}]
        common = {"status": "Pass", "vc": name, "jobid": name, "user": name}
        return common | {"attempts": attempts, "submitted_time": times["start_time"]}

    return json.dumps([job("a", "08", "10", 8, 8), job("b", "09", "10", 2)])


def run(text, *flags, exits=0):
    arguments = ["simulate", "-", "-o", "json", *map(str, flags)]
    result = CliRunner().invoke(app, arguments, input=text)
    assert result.exit_code == exits, result.output
    return result.stderr if exits else json.loads(result.stdout)


@pytest.mark.parametrize(
    ("name", "text", "skipped"),
    [
        ("sacct", SACCT, 3),
        ("swf", SWF, 1),
        ("helios", HELIOS, 1),
        ("acme", ACME, 0),
        ("philly", philly(), 0),
        ("alibaba-2023", ALIBABA_2023, 2),
        ("alibaba-spot", SPOT, 0),
    ],
)
def test_a_format_is_known_by_its_header_and_its_totals_are_right(name, text, skipped):
    found = run(text, "--nodes", 8)

    assert (found["history"]["format"], found["overall"]["jobs"]) == (name, 2)
    assert found["overall"]["gpuHours"] == 34
    assert sum(found["history"]["skipped"].values()) == skipped


def test_the_tasks_of_a_pai_job_are_one_gang_that_waited_since_its_submission(tmp_path):
    (tasks := tmp_path / "pai_task_table.csv").write_text(PAI_TASKS)
    (tmp_path / "pai_job_table.csv").write_text(PAI_JOBS)

    history = read_history(str(tasks))

    jobs = [(job.user, job.pods, job.pod_gpus, job.duration, job.waited) for job in history.jobs]
    assert jobs == [("ann", 2, 8, 7200, 600), ("bob", 2, 1, 3600, 0)]
    assert history.skipped == {"step": 1, "noGpu": 1, "neverStarted": 1}


@pytest.mark.parametrize(
    "saved",
    [
        SACCT.replace("|", "\t"),
        SACCT.replace("|", ";"),
        SACCT.replace("\n", "|\r\n"),
        "\ufeffJobs of January\n\n" + SACCT.replace("\n", "\n\n"),
        SACCT.replace("2026-01-13T", "13.01.2026 "),
        SACCT.replace("2026-01-13T", "01/13/2026 "),
        SACCT.replace("JobID|User|Account", "JOBID|user|ACCOUNT"),
    ],
    ids=["tabs", "semicolons", "sacct -p", "a title", "day first", "month first", "letter case"],
)
def test_a_history_as_people_save_it_gives_the_same_result(saved):
    assert run(saved, "--nodes", 2) == run(SACCT, "--nodes", 2)


def test_slurms_priority_orders_the_queue_and_preempts_only_when_asked():
    ordered = run(SACCT, "--nodes", 2)
    preempting = run(SACCT, "--nodes", 2, "--priorities", "preempt")

    assert (ordered["overall"]["evictions"], preempting["overall"]["evictions"]) == (0, 1)
    assert ordered["teams"]["speech"]["meanWaitMinutes"] == 60
    assert ordered["history"]["teams"]["speech"]["meanWaitMinutes"] == 90
    assert list(ordered["teams"]) == ["speech", "vision-lab"]


def test_policies_and_proposed_teams_are_compared_in_one_run(tmp_path):
    teams, page = tmp_path / "teams.yaml", tmp_path / "page.html"
    flags = "--policy", "usual", "--policy", "wide=--nodes 3", "--propose-teams", teams

    found = run(SACCT, "--nodes", 2, *flags, "--html", page)

    waits = {p["name"]: p["teams"]["speech"]["meanWaitMinutes"] for p in found["policies"]}
    assert waits == {"usual": 60, "wide": 0, "proposed": 60}
    assert all(name in page.read_text() for name in waits)
    assert list(run(SACCT, "--nodes", 2, "-f", teams)["teams"]) == ["speech", "vision-lab"]


@pytest.mark.parametrize(
    ("text", "flags", "said"),
    [
        ("JobID|Submit|State\n1|2026-01-13T08:00:00|COMPLETED", (), "run sacct"),
        (SACCT.replace("2026-01-13T", "01/02/2026 "), (), "month"),
        ('{"jobs": []}', (), "is JSON"),
        (SACCT, ("--policy", "a=--no-such-flag"), "--policy a"),
        (SACCT, ("--policy", "a", "--policy", "a"), "named twice"),
    ],
    ids=["too few fields", "an ambiguous date", "other JSON", "a wrong flag", "one name twice"],
)
def test_what_cannot_be_understood_is_refused_with_its_cause(text, flags, said):
    assert said in run(text, "--nodes", 2, *flags, exits=2)
