version: "2"

run:
  build-tags: [kuberay, release]

linters:
  default: standard
  enable: [depguard, errorlint, misspell, modernize, nolintlint, revive, unparam]
  settings:
    nolintlint: {require-explanation: true, require-specific: true}
    depguard:
      # After the first two rules come the layers, top first: each names those that may import it.
      rules:
        product:
          files: ["**/cmd/**", "**/pkg/**", "!$test"]
          deny: [{pkg: github.com/berth-scheduler/berth/test, desc: only tests use the test packages}]
        soak:
          files: ["**/test/soak/**", "**/test/harness/**", "**/test/fakeregistry/**"]
          deny: [{pkg: github.com/berth-scheduler/berth/pkg, desc: what checks the rules shares no code with them}]
        simulate:
          files: ["**/pkg/**", "!$test", "!**/pkg/simulate/**"]
          deny: [{pkg: github.com/berth-scheduler/berth/pkg/simulate, desc: dependencies point down}]
        server:
          files: ["**/pkg/**", "!$test", "!**/pkg/{simulate,server}/**"]
          deny: [{pkg: github.com/berth-scheduler/berth/pkg/server, desc: dependencies point down}]
        schedconfig:
          files: ["**/pkg/**", "!$test", "!**/pkg/{simulate,server,schedconfig}/**"]
          deny: [{pkg: github.com/berth-scheduler/berth/pkg/schedconfig, desc: dependencies point down}]
        selection:
          files: ["**/pkg/**", "!$test", "!**/pkg/{simulate,server,schedconfig,selection}/**"]
          deny: [{pkg: github.com/berth-scheduler/berth/pkg/selection, desc: dependencies point down}]
        gate:
          files: ["**/pkg/**", "!$test", "!**/pkg/{simulate,server,schedconfig,selection,gate}/**"]
          deny: [{pkg: github.com/berth-scheduler/berth/pkg/gate, desc: dependencies point down}]
        coscheduling:
          files: ["**/pkg/**", "!$test", "!**/pkg/{simulate,server,schedconfig,selection,coscheduling}/**"]
          deny: [{pkg: github.com/berth-scheduler/berth/pkg/coscheduling, desc: dependencies point down}]
        plugin:
          files: ["**/pkg/**", "!$test", "!**/pkg/{simulate,server,schedconfig,selection,gate,coscheduling,plugin}/**"]
          deny: [{pkg: github.com/berth-scheduler/berth/pkg/plugin, desc: dependencies point down}]
        placement:
          files: ["**/pkg/**", "!$test", "!**/pkg/{simulate,server,schedconfig,selection,gate,coscheduling,plugin,placement}/**"]
          deny: [{pkg: github.com/berth-scheduler/berth/pkg/placement, desc: dependencies point down}]
        resolve:
          files: ["**/pkg/**", "!$test", "!**/pkg/{simulate,server,schedconfig,selection,gate,coscheduling,plugin,placement,resolve}/**"]
          deny: [{pkg: github.com/berth-scheduler/berth/pkg/resolve, desc: dependencies point down}]
        registry:
          files: ["**/pkg/**", "!$test", "!**/pkg/{simulate,server,schedconfig,selection,gate,coscheduling,plugin,placement,resolve,registry}/**"]
          deny: [{pkg: github.com/berth-scheduler/berth/pkg/registry, desc: dependencies point down}]
        platform:
          files: ["**/pkg/**", "!$test", "!**/pkg/{simulate,server,schedconfig,selection,gate,coscheduling,plugin,placement,resolve,registry,platform}/**"]
          deny: [{pkg: github.com/berth-scheduler/berth/pkg/platform, desc: dependencies point down}]
        document:
          files: ["**/pkg/**", "!$test", "!**/pkg/{simulate,server,schedconfig,selection,gate,coscheduling,plugin,placement,resolve,registry,document}/**"]
          deny: [{pkg: github.com/berth-scheduler/berth/pkg/document, desc: dependencies point down}]
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
