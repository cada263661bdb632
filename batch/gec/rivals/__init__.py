"""The methods that compete to be served. Each is a reader of the response, and its weight."""

from collections.abc import Callable
from typing import NamedTuple

from batch.gec.lesson import Lesson
from batch.gec.rivals import forest, linear, paper
from tunneling.gec.learned import Reader, Trust


class Rival(NamedTuple):
    #: From a lesson, a seed, and whether to be quick. Rivals with the same function share its fit.
    fit: Callable[[Lesson, int, bool], Reader]
    trust: Trust


#: For ground whose classes overlap in their response, as real rock does. The response overrules
#: the mapping readily toward worse ground, and only on strong evidence toward better.
_CAUTIOUS = Trust(
    calm=0.5,
    weakness=0.5,
    weakness_change=0.7,
    reader_alone=0.5,
    reader_change=0.4,
    worse_margin=0.3,
    better_margin=2.5,
    hold=0.2,
)
#: For ground that changes class so often that the mapping deserves no benefit of the doubt.
_EVEN = _CAUTIOUS._replace(weakness=0.7, worse_margin=0.0, better_margin=0.0)
#: For ground whose classes the machine tells apart well. These read single stations, which scatter,
#: so they need patience. The two above go mostly by means over meters, and would only be later.
_BOLD = Trust(reader=2.5, reader_alone=2.5, hold=0.8, patience=0.1, sharpness=0.5)

#: The first is served unless another is clearly better.
RIVALS = {
    "cautious": Rival(forest.fit_with_history, _CAUTIOUS),
    "even": Rival(forest.fit_with_history, _EVEN),
    "forest": Rival(forest.fit, _BOLD),
    "linear": Rival(linear.fit, _BOLD),
    "mapping": Rival(linear.fit, Trust(worse_margin=100.0, better_margin=100.0)),
    "paper": Rival(paper.fit, Trust(mapping=0.0, reader=1.0, reader_alone=1.0)),
}
