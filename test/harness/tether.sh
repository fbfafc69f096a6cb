#!/bin/sh
# Run through a link named PROGRAM.tether, this becomes PROGRAM, and kills it if
# its parent dies: a test that is killed cannot clean up after itself.

# envtest probes for flags with --help. The harness sets those flags itself.
[ "$1" = --help ] && exit 0

# The control plane is the slowest part of any run, and memory is cheaper than its collector.
case $0 in */etcd.tether | */kube-apiserver.tether) export GOGC="${GOGC:-300}" ;; esac

echo $$ >"$0.pid"
(
	# Opening only to read would block if the parent had died already.
	exec 3<>"$0.lifeline" <"$0.lifeline" 3>&-
	read -r _
	kill -9 $$
	rm -rf "${0%/*}"
	kill -9 -$$ # The program's own children.
) >/dev/null 2>&1 &
exec "${0%.tether}" "$@"
