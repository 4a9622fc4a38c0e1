"""A scripted model for the items of a group, each of which is named in its prompt as <<item>>."""

import re

from support.scripted import say


def plays(model, step):
    """`step(item, prompts)` is the first reply to each prompt about an item, and "Done." the second."""

    def reply(body):
        said = [message["content"] for message in body["messages"] if message["role"] == "user"]
        if body["messages"][-1]["role"] != "user" or "its check failed" in said[-1]:
            return say("Done.")
        prompts = [text for text in said if "<<" in text]
        return step(re.findall("<<(.*?)>>", prompts[-1])[-1], prompts)

    model.otherwise = reply


def statuses(receipt):
    return {item.item: item.status for item in receipt.items}
