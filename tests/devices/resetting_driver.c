/* A Vulkan driver that passes every call on to a real one, named by REAL_DRIVER, until the test
 * calls reset(). The device that is open then answers as one does after the system has reset the
 * GPU. A device that is opened later works. */

#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define DEVICE_LOST (-4)
/* Every argument of the calls below fits in a register, and none has more than five. */
typedef int (*Call)(void *, uintptr_t, uintptr_t, uintptr_t, uintptr_t);
typedef void *(*LookUp)(void *, const char *);

static volatile int lost;
static LookUp device_look_up;
static Call create_device;

void reset(void) { lost = 1; }

#define FAILING(name)                                                                      \
    static Call real_##name;                                                               \
    static int our_##name(void *a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e) {   \
        return lost ? DEVICE_LOST : real_##name(a, b, c, d, e);                            \
    }
#define CALLS(each) \
    each(vkQueueSubmit) each(vkWaitSemaphores) each(vkGetSemaphoreCounterValue) \
    each(vkWaitSemaphoresKHR) each(vkGetSemaphoreCounterValueKHR) \
    each(vkWaitForFences) each(vkGetFenceStatus)
CALLS(FAILING)

static void *our_device_look_up(void *device, const char *name) {
    void *real = device_look_up(device, name);
#define REPLACE(call) \
    if (real && !strcmp(name, #call)) return real_##call = (Call)real, (void *)our_##call;
    CALLS(REPLACE)
    return strcmp(name, "vkGetDeviceProcAddr") ? real : (void *)our_device_look_up;
}

static int our_create_device(void *a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e) {
    lost = 0;
    return create_device(a, b, c, d, e);
}

static void *real_symbol(const char *name) {
    return dlsym(dlopen(getenv("REAL_DRIVER"), RTLD_NOW), name);
}

int vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) {
    return ((int (*)(uint32_t *))real_symbol(__func__))(version);
}

void *vk_icdGetInstanceProcAddr(void *instance, const char *name) {
    void *real = ((LookUp)real_symbol(__func__))(instance, name);
    if (real && !strcmp(name, "vkGetDeviceProcAddr"))
        return device_look_up = (LookUp)real, (void *)our_device_look_up;
    if (real && !strcmp(name, "vkCreateDevice"))
        return create_device = (Call)real, (void *)our_create_device;
    return real;
}
