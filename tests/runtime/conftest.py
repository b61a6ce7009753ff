from tests.sim.conftest import with_copier as with_copier
