"""The `matfuse` command. Each command imports its libraries when it runs, so that help is instant."""
