#!/bin/bash
# Starts the image's Kafka with the local stack's settings. The image's own script cannot add a SCRAM user.
set -euo pipefail
umask 077
cd "$(mktemp -d)"

declare -A values=(
    [data]=/var/lib/kafka/data [host]=kafka [port]=9092 [controller_port]=9093
    [user]=scanledger [password]=$PASSWORD [controller_password]=$CONTROLLER_PASSWORD
)
settings=$(</etc/scanledger/kafka.properties)
for name in "${!values[@]}"; do
    settings=${settings//\$$name/"${values[$name]}"}
done
printf '%s\n' "$settings" >kafka.properties

java=(java -Xmx1g -XX:+ExitOnOutOfMemoryError -Dlog4j2.configurationFile=/etc/scanledger/log4j2.properties)
if [[ ! -e ${values[data]}/meta.properties ]]; then
    # A file keeps the password off the command line, and the tool's output has the SCRAM keys.
    echo "kafka.tools.StorageTool format --config kafka.properties" \
        "--cluster-id=$("${java[@]}" kafka.tools.StorageTool random-uuid)" \
        "--add-scram SCRAM-SHA-256=[name=${values[user]},password=$PASSWORD]" >format
    "${java[@]}" @format >/dev/null
fi
exec "${java[@]}" kafka.Kafka kafka.properties
