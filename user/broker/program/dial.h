/* Opens the TCP connection to a brokered host. libcurl looks the name up, and races its addresses.
 */
#pragma once

#include "broker/program/link.h"

/*
 * Connects to the host of `report->route`, at an address that the supervisor allows, and puts that
 * in `report->address`. Returns the socket, or -1 with the reason in `ruling`.
 */
int dial(struct link *link, struct message_report *report, struct message_ruling *ruling);
