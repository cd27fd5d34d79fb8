version: "2"
run:
  build-tags: [interop, bench, soak, clients]
  allow-serial-runners: true
formatters:
  enable: [gofmt]
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gochecknoglobals, gochecknoinits, nolintlint, revive, unconvert]
  exclusions:
    presets: [std-error-handling]
  settings:
    nolintlint: {require-explanation: true, require-specific: true}
    depguard:
      rules:
        schema:
          files: ["**/schema/**"]
          deny:
            - {pkg: duduclaw.dev/duduclaw/compiler, desc: schema imports none of the other folders}
            - {pkg: duduclaw.dev/duduclaw/bridge, desc: schema imports none of the other folders}
            - {pkg: duduclaw.dev/duduclaw/runtime, desc: schema imports none of the other folders}
        compiler:
          files: ["**/compiler/**"]
          deny:
            - {pkg: duduclaw.dev/duduclaw/bridge, desc: the compiler imports only schema}
            - {pkg: duduclaw.dev/duduclaw/runtime, desc: the compiler imports only schema}
        bridge:
          files: ["**/bridge/**"]
          deny:
            - {pkg: duduclaw.dev/duduclaw/compiler, desc: the bridge imports only schema}
            - {pkg: duduclaw.dev/duduclaw/runtime, desc: the bridge imports only schema}
        cli:
          files: ["!**/cli/**"]
          deny:
            - {pkg: duduclaw.dev/duduclaw/cli, desc: nothing imports the command line}
        cue:
          files: ["!**/compiler/**"]
          deny:
            - {pkg: cuelang.org/go, desc: only the compiler imports CUE}
