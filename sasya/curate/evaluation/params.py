from typing import Annotated

from pydantic import Field

from sasya.core.params import Fraction, Params


class EvaluateParams(Params):
    ridge: Annotated[float, Field(ge=1e-6, le=1e6)] = 0.5
    rare_share: Fraction = 0.15
