import signal
import sys

import pytest

from geoquad._jit import kernel


@kernel
def successor(number):
    return number + 1


@pytest.mark.filterwarnings("error")
def test_ctrl_c_is_not_lost_where_llvm_calls_back_into_python():
    def interrupt(frame, event, argument):
        if frame.f_code.co_filename.endswith("executionengine.py") and "_raw_" in str(frame):
            sys.setprofile(None)
            signal.raise_signal(signal.SIGINT)

    compiled = successor.compiled.dispatcher
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        sys.setprofile(interrupt)
        with pytest.raises(KeyboardInterrupt):
            compiled(1)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        sys.setprofile(None)
        signal.signal(signal.SIGINT, before)
    assert compiled(1) == 2
