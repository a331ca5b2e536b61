/* The calls that the faulty driver stands in front of: name, shape, the last of its leading arguments that must be
   an object on which a reference is held (or 0), and the number of arguments.

   ASKS returns a code, and RETAINS and RELEASES count a reference too. MAKES returns an object and takes a place for
   the code last. ENQUEUES ends in a wait list and a place for an event, and MAPS has a place for the code after that.
 */
// clang-format off
#define EACH_CALL(X) \
  X(clGetPlatformIDs, ASKS, 0, 3) X(clGetPlatformInfo, ASKS, 0, 5) X(clGetDeviceIDs, ASKS, 0, 5) \
  X(clGetDeviceInfo, ASKS, 0, 5) X(clCreateSubDevices, ASKS, 0, 5) X(clReleaseDevice, RELEASES, 0, 1) \
  X(clRetainDevice, RETAINS, 0, 1) \
  X(clCreateContext, MAKES, 0, 6) X(clRetainContext, RETAINS, 1, 1) X(clReleaseContext, RELEASES, 1, 1) \
  X(clGetContextInfo, ASKS, 1, 5) X(clGetSupportedImageFormats, ASKS, 1, 6) \
  X(clCreateCommandQueue, MAKES, 1, 4) X(clRetainCommandQueue, RETAINS, 1, 1) X(clReleaseCommandQueue, RELEASES, 1, 1) \
  X(clGetCommandQueueInfo, ASKS, 1, 5) X(clFlush, ASKS, 1, 1) X(clFinish, ASKS, 1, 1) \
  X(clCreateBuffer, MAKES, 1, 5) X(clCreateSubBuffer, MAKES, 1, 5) X(clCreateImage, MAKES, 1, 6) \
  X(clCreatePipe, MAKES, 1, 6) X(clRetainMemObject, RETAINS, 1, 1) X(clReleaseMemObject, RELEASES, 1, 1) \
  X(clGetMemObjectInfo, ASKS, 1, 5) X(clGetImageInfo, ASKS, 1, 5) X(clGetPipeInfo, ASKS, 1, 5) \
  X(clCreateSampler, MAKES, 1, 5) X(clReleaseSampler, RELEASES, 1, 1) X(clGetSamplerInfo, ASKS, 1, 5) \
  X(clSVMAlloc, ALLOCATES, 1, 4) X(clSVMFree, FREES, 2, 2) \
  X(clCreateProgramWithSource, MAKES, 1, 5) X(clCreateProgramWithBinary, MAKES, 1, 7) \
  X(clCreateProgramWithIL, MAKES, 1, 4) X(clLinkProgram, MAKES, 1, 9) X(clBuildProgram, ASKS, 1, 6) \
  X(clCompileProgram, ASKS, 1, 9) X(clRetainProgram, RETAINS, 1, 1) X(clReleaseProgram, RELEASES, 1, 1) \
  X(clGetProgramInfo, ASKS, 1, 5) X(clGetProgramBuildInfo, ASKS, 1, 6) \
  X(clCreateKernel, MAKES, 1, 3) X(clRetainKernel, RETAINS, 1, 1) X(clReleaseKernel, RELEASES, 1, 1) \
  X(clGetKernelInfo, ASKS, 1, 5) X(clGetKernelArgInfo, ASKS, 1, 6) X(clGetKernelWorkGroupInfo, ASKS, 1, 6) \
  X(clGetKernelSubGroupInfo, ASKS, 1, 8) X(clSetKernelArg, ASKS, 1, 4) X(clSetKernelArgSVMPointer, ASKS, 1, 3) \
  X(clSetKernelExecInfo, ASKS, 1, 4) \
  X(clCreateUserEvent, MAKES, 1, 2) X(clSetUserEventStatus, ASKS, 1, 2) X(clRetainEvent, RETAINS, 1, 1) \
  X(clReleaseEvent, RELEASES, 1, 1) X(clGetEventInfo, ASKS, 1, 5) X(clGetEventProfilingInfo, ASKS, 1, 5) \
  X(clSetEventCallback, ASKS, 1, 4) X(clWaitForEvents, ASKS, 0, 2) \
  X(clEnqueueNDRangeKernel, ENQUEUES, 2, 9) X(clEnqueueMarkerWithWaitList, ENQUEUES, 1, 4) \
  X(clEnqueueBarrierWithWaitList, ENQUEUES, 1, 4) X(clEnqueueReadBuffer, ENQUEUES, 2, 9) \
  X(clEnqueueWriteBuffer, ENQUEUES, 2, 9) X(clEnqueueCopyBuffer, ENQUEUES, 3, 9) X(clEnqueueFillBuffer, ENQUEUES, 2, 9) \
  X(clEnqueueReadBufferRect, ENQUEUES, 2, 14) X(clEnqueueWriteBufferRect, ENQUEUES, 2, 14) \
  X(clEnqueueCopyBufferRect, ENQUEUES, 3, 13) X(clEnqueueReadImage, ENQUEUES, 2, 11) \
  X(clEnqueueWriteImage, ENQUEUES, 2, 11) X(clEnqueueCopyImage, ENQUEUES, 3, 9) X(clEnqueueFillImage, ENQUEUES, 2, 8) \
  X(clEnqueueCopyImageToBuffer, ENQUEUES, 3, 9) X(clEnqueueCopyBufferToImage, ENQUEUES, 3, 9) \
  X(clEnqueueMapBuffer, MAPS, 2, 10) X(clEnqueueMapImage, MAPS, 2, 12) X(clEnqueueUnmapMemObject, ENQUEUES, 2, 6) \
  X(clEnqueueMigrateMemObjects, ENQUEUES, 1, 7) X(clEnqueueSVMMap, ENQUEUES, 1, 8) X(clEnqueueSVMUnmap, ENQUEUES, 1, 5) \
  X(clEnqueueSVMMemcpy, ENQUEUES, 1, 8) X(clEnqueueSVMMemFill, ENQUEUES, 1, 8) X(clEnqueueSVMMigrateMem, ENQUEUES, 1, 8)
// clang-format on
