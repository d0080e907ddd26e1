"""An agent that calls two local functions and ends with a typed answer."""

from typing import Literal

from pydantic import BaseModel

import structgen


def get_temperature(city: Literal["Lisbon", "Oslo", "Cairo"]) -> str:
    """Get the temperature in a city."""
    celsius = {"Lisbon": 19, "Oslo": 4, "Cairo": 31}[city]
    return f"It is {celsius} degrees Celsius in {city}."


def get_population(city: Literal["Lisbon", "Oslo", "Cairo"]) -> int:
    """Get the number of people who live in a city."""
    return {"Lisbon": 570_000, "Oslo": 720_000, "Cairo": 10_000_000}[city]


class Weather(BaseModel):
    city: str
    celsius: int


def show(event: structgen.Event) -> None:
    if isinstance(event, structgen.CallFinished) and event.status == "ok":
        print(event.call.name, event.call.arguments, "->", event.content)


tools = [get_temperature, get_population]
agent = structgen.Agent(structgen.Model(), tools, output=Weather, tool_choice="required", max_steps=3, max_tokens=100)
result = agent.run("What is the temperature in Oslo?", on_event=show)
print(repr(result.value))
