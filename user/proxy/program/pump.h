/* Moves a tunnel's bytes both ways with splice(), so that they are never copied or looked at. */
#pragma once

/*
 * Returns when both ways have ended, or once `lease` has hung up and the client has nothing more to
 * send. The result is 0, or a negative errno if the caller should reset both sockets.
 */
int pump_run(int client, int server, int lease);
