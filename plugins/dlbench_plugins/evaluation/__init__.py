"""Tasks and metrics that use only the public interface, as another package's would."""
