from ._identify import Identification as Identification
from ._identify import identify as identify
from ._model import Profiler as Profiler
from ._train import Training as Training
from ._train import train as train
