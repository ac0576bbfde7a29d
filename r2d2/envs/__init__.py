"""The one way in for simulators: a convention ─adapter─▶ the plain form ─contract─▶ rows."""
