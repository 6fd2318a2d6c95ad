from . import belief as belief
from .core.input.seeds import border_and_centre_seeds as border_and_centre_seeds
from .core.model.model import Model as Model
from .core.model.result import Result as Result
from .measure.growing import grow as grow
from .measure.objects import objects as objects
from .measure.scores import score as score
from .measure.tables import measure as measure
from .methods.api import detect_change as detect_change
from .methods.api import evidential_em as evidential_em
from .methods.api import gaussian_mixture as gaussian_mixture
from .methods.api import kmeans as kmeans
from .methods.api import shape_em as shape_em
from .methods.loading import load_model as load_model

__version__: str
