import logging
from concurrent.futures import ThreadPoolExecutor

import pytest
import tensorrt_rtx as trt

from resight.errors import ResightError
from resight.inference.tensorrt_log import checked, collecting_errors, logger_for


def report(*messages):
    for message in messages:
        logger_for(trt).log(trt.ILogger.ERROR, message)


def test_a_failure_gives_its_first_error_in_one_line():
    with pytest.raises(ResightError, match=r"^TensorRT cannot go \(the cause\); stay\.$"):
        checked(report, "the\n  cause", "its consequence", action="go", advice="stay")


def test_a_failure_does_not_give_an_earlier_calls_error():
    assert checked(lambda: report("overcome") or 0, action="go", advice="stay") == 0
    with pytest.raises(ResightError, match="it gave no reason"):
        checked(lambda: False, action="go", advice="stay")


def test_an_error_that_no_call_of_its_thread_collects_is_logged(caplog):
    with collecting_errors() as errors, ThreadPoolExecutor(1) as pool:
        pool.submit(report, "elsewhere").result()
    assert not errors
    assert [(record.levelno, record.message) for record in caplog.records] == [(logging.WARNING, "elsewhere")]


def test_the_library_itself_reaches_the_logger():
    runtime = trt.Runtime(logger_for(trt))
    with pytest.raises(ResightError, match=r"cannot load zeros \(.*Serialization"):
        checked(runtime.deserialize_cuda_engine, bytes(4096), action="load zeros", advice="build it again")
