# shellcheck shell=bash
# SmolLM2-135M under a real Ollama server on loopback, as the model `smollm2-135m`.
# Exports SHIFTMAP_TEST_OLLAMA, the server's address.

start_ollama() {
    local program="$CI_CACHE/ollama/bin/ollama" weights="$CI_CACHE/SmolLM2-135M-Instruct"
    local state="$CI_SCRATCH/ollama" address
    mkdir -p "$state"

    if [ ! -x "$program" ]; then
        micromamba create --quiet --yes --prefix "$CI_CACHE/ollama" \
            --override-channels --channel conda-forge 'ollama=*=cpu*'
    fi
    if [ ! -f "$weights/complete" ]; then
        HF_HUB_DISABLE_TELEMETRY=1 hf download HuggingFaceTB/SmolLM2-135M-Instruct --quiet \
            --local-dir "$weights" --include '*.json' --include model.safetensors --include merges.txt
        touch "$weights/complete"
    fi

    address=127.0.0.1:$(python -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
    local ollama=(
        env HOME="$state" OLLAMA_HOST="$address" OLLAMA_NO_CLOUD=1 OLLAMA_CONTEXT_LENGTH=1024
        "$program"
    )
    "${ollama[@]}" serve >"$state/log" 2>&1 &
    on_exit "kill $!"
    for _ in $(seq 120); do
        "${ollama[@]}" list >/dev/null 2>&1 && break
        sleep 0.5
    done

    cat >"$state/Modelfile" <<MODELFILE
FROM $weights
TEMPLATE """{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
MODELFILE
    if ! "${ollama[@]}" create smollm2-135m -f "$state/Modelfile" >>"$state/log" 2>&1; then
        tail -n 40 "$state/log" >&2
        return 1
    fi
    export SHIFTMAP_TEST_OLLAMA="http://$address"
}

start_ollama
