"""Alembic migrations, applied when a store is opened."""

import sqlalchemy as sa


def run(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "exitgate.store:migrations")
    command.upgrade(config, "head")
