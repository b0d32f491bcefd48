apiVersion: v2
name: features
version: 1.0.0
appVersion: "7.1"
kubeVersion: ">=1.30.0-0"
dependencies:
- {name: part, version: 1.0.0, alias: first, condition: first.enabled, import-values: [shared, {child: nested.deep, parent: imported}]}
- {name: part, version: 1.0.0, alias: second, condition: "second.unset,second.enabled", tags: [extras]}
- {name: part, version: 1.0.0, alias: tagged, tags: [extras]}
- {name: optional, version: 1.0.0, condition: optional.enabled}
- {name: library, version: 1.0.0}
