# The state and the history are kept in `state` beside this script, unless --state names another folder.
case " $* " in
*" --state"* | *" --replay"*) ;;
*) [ ! -w "$here" ] || set -- --state "$here/state" "$@" ;;
esac
