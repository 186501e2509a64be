"""`wakeful status`: a line for each container or service."""

from wakeful_cli.doctor.checks.services import Answer, service_finding
from wakeful_cli.doctor.deployment import Deployment
from wakeful_cli.doctor.display import OutputRedactor
from wakeful_cli.doctor.docker_engine import ProjectContainer
from wakeful_cli.screen import columns, show
from wakeful_common.errors import WakefulError
from wakeful_common.store.lost_key import LOST_KEY


def show_status(deployment: Deployment, redactor: OutputRedactor) -> bool:
    """Whether all is well. Raises WakefulError if there is nothing to show."""
    answer, members = deployment.answer, deployment.members
    if not (members or answer.services):
        reasons = [f"{each.detail} {each.fix}" for each in (answer.web, *deployment.remarks)]
        raise WakefulError(redactor.brief(" ".join(reasons)))
    tables = [_containers(members)] * bool(members) + [_services(answer)] * bool(answer.services)
    for position, table in enumerate(tables):
        show(*[""] * bool(position), *columns([[redactor.brief(cell) for cell in row] for row in table]))
    are_services_well = all(
        service_finding(each).state == "ok" and LOST_KEY not in (each.problem or "")
        for each in answer.services.values()
    )
    if not (is_well := are_services_well and all(each.is_sound for each in members)):
        show("", "`wakeful doctor` has the causes and the fixes.")
    return is_well


def _containers(members: list[ProjectContainer]) -> list[tuple[str, ...]]:
    rows = [(each.name, each.status, each.health or "-", str(each.restarts), _ending_of(each)) for each in members]
    return [("CONTAINER", "STATE", "HEALTH", "RESTARTS", "EXIT"), *rows]


def _ending_of(member: ProjectContainer) -> str:
    code = str(member.exit_code) if member.status in ("exited", "restarting", "dead") else "-"
    return code + " (out of memory)" * member.is_out_of_memory


def _services(answer: Answer) -> list[tuple[str, ...]]:
    rows = [(name, each.state, each.problem or each.detail or "") for name, each in answer.services.items()]
    return [("SERVICE", "STATE", "DETAIL"), ("webui", "up", answer.web.detail), *rows]
