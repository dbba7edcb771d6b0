"""Resource events, in the Event Grid schema."""

from .clock import timestamp
from .ids import name_of, subscription_of
from .messages import Json
from .tokens import TENANT, object_id

OUTCOMES = {"Succeeded": "Success", "Failed": "Failure", "Canceled": "Cancel"}


def resource_event(guid: str, time: float, action: str, subject: str, principal: str, status: str) -> Json:
    if "/Microsoft.Compute/" in subject:
        subject = subject.replace("/resourceGroups/", "/resourcegroups/", 1)
    return {
        "subject": subject,
        "eventType": f"Microsoft.Resources.Resource{name_of(action).title()}{OUTCOMES[status]}",
        "eventTime": timestamp(time, "Z"),
        "id": guid,
        "data": {
            "authorization": {"scope": subject, "action": action, "evidence": {"role": "Contributor"}},
            "claims": {"appid": object_id(principal)},
            "correlationId": guid,
            "resourceProvider": action.partition("/")[0],
            "resourceUri": subject,
            "operationName": action,
            "status": status,
            "subscriptionId": name_of(subscription_of(subject)),
            "tenantId": TENANT,
        },
        "dataVersion": "2",
        "metadataVersion": "1",
        "topic": subscription_of(subject),
    }
