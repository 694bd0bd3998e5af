import pytest

from galley.model.client import AnthropicModel
from galley.settings import Settings


@pytest.fixture
async def connect(home):
    """Makes models from settings, and closes them afterwards."""
    made = []

    def make(stall_seconds=30, **settings):
        made.append(AnthropicModel(Settings(**settings), stall_seconds=stall_seconds))
        return made[-1]

    yield make
    for model in made:
        await model.close()


@pytest.fixture
def model(server, connect):
    return connect()
