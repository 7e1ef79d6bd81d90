// Forwards to the new place of this header.
#pragma once

#include "vm/support/local_socket.hpp"
