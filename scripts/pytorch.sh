# shellcheck shell=bash
# PyTorch on the simulator: its installation, and the check that runs it.

pytorch_wheel=torch==2.11.0

# PyTorch's dependencies include NVIDIA's runtime, which its DT_RPATH would prefer to the simulator.
# Few of the modules are ever imported, so none is compiled ahead.
install_pytorch() {
  say "installing $pytorch_wheel and the Python packages of scripts/requirements/pytorch.txt"
  /usr/bin/python3 -m venv "$1"
  quietly "$1/bin/pip" install --no-compile --requirement scripts/requirements/pytorch.txt
  quietly "$1/bin/pip" install --no-compile --no-deps "$pytorch_wheel"
}

# Prints the folder of a Python environment that holds PyTorch and Transformers.
need_pytorch() {
  need_debs python3-venv ca-certificates
  cached_folder venv-pytorch \
    "$pytorch_wheel $(cat scripts/requirements/pytorch.txt; /usr/bin/python3 -V)" install_pytorch
}

# The libraries that PyTorch links and the simulator does not replace, with the wheel of each.
pytorch_libraries=(libcurand.so.10:nvidia-curand==10.4.0.35 libnccl.so.2:nvidia-nccl-cu13==2.28.9
  libcusparse.so.12:nvidia-cusparse==12.6.3.3 libnvJitLink.so.13:nvidia-nvjitlink==13.0.88)

# Prints the LD_LIBRARY_PATH on which PyTorch finds the simulator, and fetches what the toolkit lacks.
pytorch_library_path() {
  local toolkit library folder path missing=()
  toolkit=$(need_toolkit)
  path=$PWD/build/sim:$toolkit/lib64
  for library in "${pytorch_libraries[@]}"; do
    [[ -e $toolkit/lib64/${library%:*} ]] || missing+=("${library#*:}")
  done
  if ((${#missing[@]})); then
    folder=$(need_wheels pytorch-libraries "${missing[@]}")
    path+=$(printf ':%s' "$folder"/nvidia/*/lib)
  fi
  echo "$path"
}

# python_on_simulator ARGUMENT...
python_on_simulator() {
  local python libraries
  configure default
  compile build gpuscope_program sim_pytorch
  link_python_package
  python=$(need_pytorch)/bin/python
  libraries=$(pytorch_library_path)
  # Without saved bytecode, each start of PyTorch takes seconds longer.
  LD_LIBRARY_PATH=$libraries PYTHONPATH=$PWD/build/python PYTHONDONTWRITEBYTECODE='' "$python" "$@"
}

check_pytorch() { python_on_simulator -m pytest -q -p no:cacheprovider tests/pytorch; }
