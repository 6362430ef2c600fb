from ._mqtt.broker import Broker as Broker
from ._replay import Replayed as Replayed
from ._replay import replay as replay
from ._status import Counts as Counts
from ._status import DeviceHealth as DeviceHealth
from ._status import Watched as Watched
from ._watch import watch as watch
