import pytest

from scanledger.processors.contract import Tools
from scanledger.processors.ocr import engine, models
from scanledger.stack import programs


@pytest.fixture(scope="session")
def model_cache():
    return programs.cache_folder() / "models"


@pytest.fixture(scope="session")
def tools(model_cache):
    return Tools(str(models.prepare(model_cache)))


@pytest.fixture
def read(tools):
    return lambda pixels, *languages: engine.read(pixels, languages or ("eng",), tools)
