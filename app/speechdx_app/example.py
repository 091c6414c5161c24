"""The welcome screen's example visit. `example.ogg` is a copy of examples/animal_fluency.ogg."""

import datetime
from importlib.resources import as_file, files

from speechdx_app.options import VisitOptions
from speechdx_app.store.records import PatientDetails, Visit
from speechdx_app.visit_service import VisitService

_PATIENT_ID = "speechdx-example"
_AGE = 74


def add_example(service: VisitService) -> Visit:
    """Create the example patient and visit, or return that patient's latest visit."""
    details = PatientDetails(
        patient_id=_PATIENT_ID,
        name="Example (a synthetic voice)",
        birth_date=datetime.date(datetime.date.today().year - _AGE, 1, 1),
        education=12,
    )
    patient = service.store.find_by_patient_id(_PATIENT_ID) or service.store.add_patient(details)
    if visits := service.store.list_visits(patient, limit=1):
        return visits[0]
    visit = service.add_visit(patient, VisitOptions(task="animal-fluency"))
    with as_file(files("speechdx_app") / "example.ogg") as path, path.open("rb") as recording:
        service.attach_upload(visit.id, recording, path.name)
    return visit
