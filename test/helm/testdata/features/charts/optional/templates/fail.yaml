{{- fail "a chart that is not enabled is not rendered" }}
