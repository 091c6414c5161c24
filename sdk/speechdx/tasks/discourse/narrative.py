"""Any connected speech. It has no topic check and no starter model: users train their own."""

from speechdx.tasks.base import Task
from speechdx.tasks.discourse.cookie_theft.model import GatedGatModel

TASK = Task(
    name="narrative",
    title="Connected speech",
    instructions="Ask the patient to tell a story, or to describe a picture or an event. With a "
    "trained model, give the task exactly as it was given for that model's corpus.",
    measure=lambda sample, parse: {},
    main_measures=("words",),
    load_model=GatedGatModel,
)
